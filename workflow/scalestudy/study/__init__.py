"""What a study is: its config, sweep, run specs and stored formats. Imports no other stage."""
