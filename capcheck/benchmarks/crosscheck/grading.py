"""Grading open answers with a model, once it has shown that it can grade."""

from collections.abc import Sequence
from dataclasses import replace

from capcheck.benchmarks.crosscheck.questions import Question
from capcheck.benchmarks.runner import asking
from capcheck.benchmarks.runner.asking import YES_NO, Record
from capcheck.benchmarks.runner.extraction import mentions, plain
from capcheck.models.chat import ChatModel, Request

CONTROLS = 10
MIN_CONTROLS_RIGHT = 0.9
"""The controls are easy. A grader that fails them would add more error than it removes."""


class Grader:
    def __init__(self, model: ChatModel, questions: Sequence[Question]) -> None:
        self.model = model
        self.questions = {question.id: question for question in questions if not question.options}
        self.notes: list[str] = []
        self.trusted = bool(self.questions) and self._passes_controls()

    def grade(self, records: Sequence[Record]) -> list[Record]:
        graded = list(records)
        doubtful = {}
        for index, record in enumerate(records):
            if (question := self.questions.get(record.item)) and record.answer:
                graded[index] = replace(record, accepted=mentions(record.answer, question.answer))
                if self.trusted and plain(record.answer) != plain(question.answer):
                    doubtful[index] = _request(question, record.answer)
        replies = asking.ask(self.model, list(doubtful.values()), "Grading") if doubtful else []
        for index, reply in zip(doubtful, replies, strict=True):
            error = None if reply.text in YES_NO else f"the grader gave no verdict: {reply.error}"
            graded[index] = replace(graded[index], accepted=reply.text == "Yes", error=error)
        return graded

    def _passes_controls(self) -> bool:
        """Show it reference answers in a sentence, and then other questions' answers."""
        questions, controls = list(self.questions.values()), []
        for question in questions[:: max(len(questions) // CONTROLS, 1)][:CONTROLS]:
            others = sorted(questions, key=lambda other: other.task != question.task)
            unlike = (o.answer for o in others if not mentions(o.answer, question.answer))
            for answer, truth in ((question.answer, "Yes"), (next(unlike, "not shown"), "No")):
                controls.append((_request(question, f"It is {answer}."), truth))
        replies = asking.ask(
            self.model, [request for request, _ in controls], "Checking the grader"
        )
        right = sum(
            reply.text == truth for reply, (_, truth) in zip(replies, controls, strict=True)
        )
        passed = right >= MIN_CONTROLS_RIGHT * len(controls)
        score = f"{self.model.info.spec} graded {right} of {len(controls)} control answers rightly"
        self.notes.append(
            f"{score}, and graded the open answers."
            if passed
            else f"{score}, so it cannot grade. An open answer counts as right if it contains the "
            "reference answer. Name a stronger model with --grader."
        )
        return passed


def _request(question: Question, answer: str) -> Request:
    context = {"question": question.question, "reference": question.answer, "answer": answer}
    return Request(asking.prompt("grade", **context), choices=YES_NO)
