"""What the other topics' tables come to, in a few sentences."""

from scalestudy.model.steps import Topic

# Every table that it quotes is one of these, or is made before them.
LAST_TABLES = ("findings.csv", "settings.csv", "flops.csv", "budget.csv")
TOPIC = Topic(section="page:section")
