{{ chart_libraries() }}
