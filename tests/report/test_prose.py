"""Commands within a report's sentences are set as code, and all other markup stays text."""

from leadline.core.findings import Bullets, Paragraph, Section, Table
from leadline.report.writing import write_pages


def written(folder, text):
    blocks = [Bullets([[text]]), Table(text, ["answer"], [["`as given`"]])]
    write_pages("Title", [text], [Section("Scores", blocks)], folder, opening=[Paragraph(text)])
    return (folder / "index.html").read_text(), (folder / "report.md").read_text()


def test_a_command_is_set_as_code_in_every_sentence_but_not_in_a_cell(tmp_path):
    page, markdown = written(tmp_path, "See `leadline why`, or set `_by: 2`.")
    assert page.count(">See <code>leadline why</code>, or set <code>_by: 2</code>.<") == 4
    assert markdown.count("See `leadline why`, or set `_by: 2`.") == 4
    assert ">`as given`<" in page and r"| \`as given\` |" in markdown


def test_markup_within_or_beside_backticks_stays_text(tmp_path):
    page, markdown = written(tmp_path, "`a <b>` <i> `leadline why`")
    assert page.count("`a &lt;b&gt;` &lt;i&gt; <code>leadline why</code>") == 4
    assert markdown.count(r"\`a \<b\>\` \<i\> `leadline why`") == 4
