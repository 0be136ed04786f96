"""Scripted players of MiniWoB++ tasks. Each is given only the text that an agent sees."""

import re

LINE = re.compile(r"\[(\w+)\] (\w+)(?: '(.*?)')?(.*)")


class Page:
    def __init__(self, text):
        self.text = text
        self.task = re.search(r"^Task: (.*)", text, re.MULTILINE)[1]
        self.quoted = re.findall(r'"(.*?)"', self.task)

    def bids(self, role, name=None):
        return [bid for bid, r, n, _ in LINE.findall(self.text) if r == role and name in (None, n)]

    def click(self, role, name=None):
        return f"click('{self.bids(role, name)[0]}')"

    def fill(self, *values):
        fields = self.bids("textbox")
        return [f"fill('{bid}', {value!r})" for bid, value in zip(fields, values, strict=True)]

    def submit(self):
        return {"name": "click", "arguments": {"bid": self.bids("button")[-1]}}


def click_link(page):
    word = re.escape(page.quoted[0])
    link = re.search(rf"\[(\d+)\] generic, clickable.*\s+StaticText '{word}'", page.text)
    return [f"click('{link[1]}')"]


def click_checkboxes(page):
    names = re.match(r"Select (.*) and click", page.task)[1].split(", ")
    return [*(page.click("checkbox", name) for name in names if name != "nothing"), page.submit()]


def choose_list(page):
    option = re.match(r"Select (.*) from the list", page.task)[1]
    return [f"select_option('{page.bids('combobox')[0]}', {option!r})", page.submit()]


def simple_arithmetic(page):
    left, sign, right = re.search(r"'(\d+) (.) (\d+) =", page.text).groups()
    a, b = int(left), int(right)
    return [*page.fill(str({"+": a + b, "-": a - b, "x": a * b}[sign])), page.submit()]


PLAYERS = {
    "choose-list": choose_list,
    "click-button": lambda page: [page.click("button", page.quoted[0])],
    "click-button-sequence": lambda page: [page.click("button", it) for it in ("ONE", "TWO")],
    "click-checkboxes": click_checkboxes,
    "click-dialog": lambda page: [page.click("button", "Close")],
    "click-link": click_link,
    "click-option": lambda page: [page.click("radio", page.task.split()[1]), page.submit()],
    "click-test": lambda page: [page.click("button")],
    "enter-password": lambda page: [*page.fill(*page.quoted * 2), page.submit()],
    "enter-text": lambda page: [*page.fill(*page.quoted), page.submit()],
    "focus-text": lambda page: [f"focus({page.bids('textbox')[0]})"],
    "login-user": lambda page: [*page.fill(*page.quoted), page.submit()],
    "simple-arithmetic": simple_arithmetic,
}


def plan(task, observation):
    return PLAYERS[task](Page(observation["text"]))
