"""Which form of a user's function is called how."""

import functools

import pytest
from tiny import go

import benchlib as bl


def chat(messages, temperature=0):
    return messages[-1]["content"][0][-1]


@functools.wraps(chat)
def adapted(prompt, images):
    return chat([{"content": [prompt]}])


@functools.wraps(chat)
def logged(*arguments, **named):
    return chat(*arguments, **named)


class Wrapper:
    def __call__(self, messages):
        return chat(messages)


FORMS = {
    "messages": chat,
    "partial": functools.partial(chat, temperature=1),
    "object": Wrapper(),
    "decorated": logged,
    "adapted": adapted,
    "optional images": lambda messages, images=None: messages[-1],
    "any arguments": lambda *arguments: arguments[0][-1],
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gets_what_it_takes(form):
    frame = go(bl.Model("mine", function=FORMS[form]), stream=True, image_format="png")
    assert frame.reply.tolist() == ["0"]


def test_another_signature_is_told():
    with pytest.raises(bl.BenchlibError, match="takes 1 positional argument but 2 were given"):
        go(lambda conversation: "0")
