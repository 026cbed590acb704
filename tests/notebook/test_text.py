"""Users' text stays text."""

import pytest
from markdown_it import MarkdownIt

from heavystab import notebook as nb


@pytest.mark.parametrize("text", ["<script>x</script>", "*a*_b_ $x$", "`` `a", "[a](b) {ref}`c`"])
def test_markup_in_a_name_is_shown_and_not_obeyed(text):
    (token,) = MarkdownIt().parseInline(nb.literal(text))[0].children
    assert (token.type, token.content) == ("code_inline", text)
