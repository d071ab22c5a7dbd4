"""Each topic owns its rows, computation, figures and section of the page. Adding one:
docs/development.md.
"""

# In the order of the page.
TOPICS = [
    "answer",
    "runs",
    "budget",
    "comparison",
    "scaling",
    "serving",
    "precision",
    "findings",
    "forecast",
    "estimates",
    "training",
    "regions",
    "mpi",
    "usage",
    "paper",
]
