"""The five ways of putting a question to a model."""

from collections.abc import Sequence
from typing import Any

from capcheck.benchmarks.crosscheck import marks
from capcheck.benchmarks.crosscheck.questions import Question, Region
from capcheck.benchmarks.runner import asking
from capcheck.benchmarks.runner.asking import Record
from capcheck.benchmarks.runner.extraction import extract_letter, final_answer
from capcheck.models.chat import ChatModel, Reply, Request


def answer_all(
    judge: ChatModel, questions: Sequence[Question], mode: str, max_tokens: int
) -> list[Record]:
    """Open answers come back ungraded."""
    title = f"Listings, {mode}"
    rationales = [Reply()] * len(questions)
    if mode == "mm-cot":
        first = [_request(question, "rationale", [], max_tokens) for question in questions]
        rationales = asking.ask(judge, first, f"{title} rationales")
    step = "reason" if mode in ("cot", "cot-som") else "answer"
    requests = [
        _request(question, step, _boxed(question, mode, rationale.text), max_tokens, rationale.text)
        for question, rationale in zip(questions, rationales, strict=True)
    ]
    wanted = [request for request, r in zip(requests, rationales, strict=True) if not r.error]
    replies = iter(asking.ask(judge, wanted, title))
    return [
        _record(judge, question, mode, request, rationale if rationale.error else next(replies))
        for question, request, rationale in zip(questions, requests, rationales, strict=True)
    ]


def _boxed(question: Question, mode: str, rationale: str) -> Sequence[Region]:
    if mode == "mm-cot":
        return marks.mentioned(marks.regions_of(question), rationale)
    return marks.regions_of(question) if mode in ("som", "cot-som") else []


def _request(
    question: Question, step: str, boxed: Sequence[Region], max_tokens: int, rationale: str = ""
) -> Request:
    text = asking.prompt(
        "listing",
        text=question.text,
        question=question.question,
        options=question.options,
        photos=len(question.photos),
        marks=bool(boxed),
        rationale=rationale,
        step=step,
    )
    form: dict[str, Any] = {"max_tokens": max_tokens}
    if step == "answer" and question.options:
        form = {"choices": asking.LETTERS[: len(question.options)]}
    return Request(text, marks.marked(question, boxed), **form)


def _record(
    judge: ChatModel, question: Question, mode: str, request: Request, reply: Reply
) -> Record:
    options = question.options
    answer = extract_letter(reply.text, options) if options else final_answer(reply.text)
    return Record(
        model=judge.info.spec,
        item=question.id,
        task=question.task,
        mode=mode,
        pictures=request.pictures,
        prompt=request.prompt,
        truth=question.answer,
        chance=1 / len(options) if options else 0,
        **asking.outcome(reply, request.choices, answer),
    )
