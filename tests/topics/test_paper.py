import re

from hypothesis import given
from hypothesis import strategies as st

from scalestudy.topics.paper.files import latex, markdown


@given(st.text("ab\\{}$&%#_^~<>|[]()*`\n"))
def test_escaped_text_has_no_markup_left(text):
    assert not set(re.sub(r"\\[a-z]+\{\}|\\[&%$#_{}]|^\{\}", "", latex(text))) & set(
        "\\{}$&%#_^~\n"
    )
    assert re.sub(r"\\(.)", r"\1", markdown(text)) == " ".join(text.split())
    assert not re.search(r"[<>|*_`]|\]\(", re.sub(r"\\.", "x", markdown(text)))
