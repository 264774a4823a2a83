"""Two commands turn a folder of real data into 250 questions."""

import re
import resource

import pytest

from leadline.studies.readiness.questions import read_questions
from tests.support import needs
from tests.support.projects import Shell


def cpu_seconds():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


@pytest.mark.slow
@pytest.mark.parametrize("folder", ["providers", "mirror"])
def test_250_questions_take_under_two_minutes_and_the_oracle_gets_them_all(tmp_path, folder):
    source, lab, start = needs.shared_data(f"calcofi/{folder}"), Shell(tmp_path / "lab"), cpu_seconds()
    Shell(tmp_path).leadline("init", "lab", "--release", f"v1={source}")
    lab.leadline("questions", "draft", "--count", "250", "--accept")
    seconds = cpu_seconds() - start
    questions = read_questions(lab.folder / "gold/main/questions.yml").questions
    groups = {each.group for each in questions}
    print(f"{folder}: {len(groups)} groups in {seconds:.0f} CPU seconds")
    assert (len(questions), len(groups) >= 60, seconds < 120) == (250, True, True)
    assert {each.tier for each in questions} == {"retrieval", "integration", "analysis", "unanswerable"}
    assert any(each.mistakes for each in questions)
    oracle = lab.leadline("run", "model=oracle", "repeats=1", "tracking=off")
    assert re.search(r"100% .* 250 of 250", oracle.stdout)
