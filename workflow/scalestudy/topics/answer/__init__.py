"""What the other topics' tables come to, in a few sentences."""

from scalestudy.model.steps import Topic

TOPIC = Topic(section="page:section")
