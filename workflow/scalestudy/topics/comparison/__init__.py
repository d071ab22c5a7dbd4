"""Two values of a parameter against each other, and the steps in a history of revisions."""

from scalestudy.model.steps import Topic

TOPIC = Topic()
