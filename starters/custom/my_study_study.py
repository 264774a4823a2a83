from leadline import Case, Grade, Input, Score, Study

METRES = {"km": 1000, "cm": 0.01, "mm": 0.001, "dm": 0.1, "ft": 0.3048, "fathom": 1.8288}


class Conversions(Study):
    def cases(self):
        return [
            Case(id=unit, input=Input(prompt=f"How many metres is 1 {unit}?"), reference=metres, group=unit)
            for unit, metres in METRES.items()
        ]

    def grade(self, result):
        answer = result.records[0].outcome.answer
        return Grade(
            answer=answer, scores={"correct": Score.of(str(result.case.reference) in answer.split())}
        )
