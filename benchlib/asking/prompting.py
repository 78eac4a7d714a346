"""Writes a request as a local model's input, through the model's own chat template and processor."""

import inspect
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from jinja2 import TemplateError

from benchlib import marks
from benchlib.asking.request import Request
from benchlib.core import BenchlibError, Turn

OPEN_AT_END = re.compile(rf"(?:{marks.OPENS})\s*\Z")
GAP = re.compile(r"\A(?:\n+| (?=\S))")  # what a model writes between the template's words and its own
LIST_AS_TEXT = "'type': "  # what a template prints if it takes a list of parts for a string
NO_SYSTEM = "takes no system prompt in its chat template, so that text opens the first user message."
SWITCHES = ("do_image_splitting", "crop_to_patches", "do_pan_and_scan")  # transformers' names for splitting
NEVER_SPLIT = ("CLIPImage", "LlavaImage", "PixtralImage", "Qwen2VLImage", "SiglipImage")  # image processors


class Prompt(NamedTuple):
    text: str
    notes: tuple[str, ...] = ()  # each goes on from the model's name

    @property
    def opening(self) -> str:
        """The mark with which the template starts the model's reasoning for it, or ""."""
        found = OPEN_AT_END.search(self.text)
        return found[0] if found else ""


def tokenizer_of(processor: Any) -> Any:
    """A text-only model's processor is its tokenizer."""
    return getattr(processor, "tokenizer", processor)


def write(processor: Any, request: Request) -> Prompt:
    """The prompt, in the first form under which the template keeps every text of the conversation."""
    if request.pictures and not hasattr(processor, "image_processor"):
        raise BenchlibError(
            f"local:{tokenizer_of(processor).name_or_path} reads only text, and this request has an image."
        )
    settings = request.options.get("chat_template_kwargs", {})
    notes = _unread_settings(processor, settings)
    turns = [_without_gap(turn) for turn in request.turns]
    if not request.history:
        return Prompt(render(processor, turns, settings), notes)
    layouts = [(turns, notes)]
    if turns[0].role == "system":
        layouts.append((_system_in_user_turn(turns), (*notes, NO_SYSTEM)))
    for layout, its_notes in layouts:
        for plain in (False, True):
            fault = _fault(processor, layout, settings, plain)
            if not fault:
                return Prompt(render(processor, layout, settings, plain), its_notes)
    raise BenchlibError(
        f"The model's chat template cannot write this conversation: {fault}. "
        "Put everything into one message, or use a model that is made for conversations."
    )


def render(processor: Any, turns: Sequence[Turn], settings: Mapping[str, Any], plain: bool = False) -> str:
    """The template's text. With `plain`, a turn without images is handed over as a string, not as a list."""
    plain = plain or processor is tokenizer_of(processor)
    messages = [{"role": turn.role, "content": _content(turn.parts, plain)} for turn in turns]
    arguments = {"add_generation_prompt": True, **settings, "tokenize": False}
    return processor.apply_chat_template(messages, **arguments)


def encode(processor: Any, requests: Sequence[Request], prompts: Sequence[Prompt]) -> Any:
    """The tensors of a batch: its prompts, padded on the left, and its pictures."""
    tokenizer = tokenizer_of(processor)
    tokenizer.padding_side = "left"
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    texts = [prompt.text for prompt in prompts]
    has_start = bool(tokenizer.bos_token) and texts[0].startswith(tokenizer.bos_token)
    settings: dict[str, Any] = {"add_special_tokens": not has_start, **splitting(processor, requests[0])}
    if requests[0].pictures:
        settings["images"] = [[picture.pixels() for picture in request.pictures] for request in requests]
    return processor(text=texts, return_tensors="pt", padding=True, **settings)


def splitting(processor: Any, request: Request) -> dict[str, bool]:
    """The processor's argument for the request's `image_splitting`. With none, the model's own setting holds."""
    asked = request.options.get("image_splitting")
    if asked is None or not request.pictures:
        return {}
    switch, own = _switch(processor)
    if not switch and asked != own:
        raise BenchlibError(
            f"The model's {type(processor).__name__} has no switch for image_splitting. Leave that option unset."
        )
    return {switch: asked} if switch else {}


def was_split_as_asked(processor: Any, recorded: bool, asked: bool | None) -> bool:
    """For a reply of an earlier release, which always recorded a value and set only `do_image_splitting`."""
    switch, own = _switch(processor)
    if asked is None:
        return not switch or recorded == own
    return switch == "do_image_splitting" or asked == own


def _switch(processor: Any) -> tuple[str, bool | None]:
    """The name of the processor's switch for splitting, or "", and whether it splits by itself, if known."""
    images = processor.image_processor
    # A processor's defaults beat its image processor's: InternVL's passes True, whatever its files say.
    arguments = getattr(inspect.getmodule(processor), f"{type(processor).__name__}Kwargs", None)
    defaults = getattr(arguments, "_defaults", {}).get("images_kwargs", {})
    for switch in SWITCHES:
        if hasattr(images, switch):
            return switch, bool(defaults.get(switch, getattr(images, switch)))
    return "", False if type(images).__name__.startswith(NEVER_SPLIT) else None


def _content(parts: Sequence[Any], plain: bool) -> Any:
    if plain and all(isinstance(part, str) for part in parts):
        return "\n".join(parts)
    return [{"type": "text", "text": part} if isinstance(part, str) else {"type": "image"} for part in parts]


def _fault(processor: Any, turns: Sequence[Turn], settings: Mapping[str, Any], plain: bool) -> str:
    """What the template does wrong with turns of this shape, or "".

    It is tried on a label for each turn: a real text may stand in the prompt twice, or be edited on purpose.
    """
    labels = [f"(text {number})" for number in range(len(turns))]
    labelled = [
        Turn(turn.role, tuple(label if isinstance(part, str) else part for part in turn.parts))
        for turn, label in zip(turns, labels, strict=True)
    ]
    try:
        text = render(processor, labelled, settings, plain)
    except (TemplateError, TypeError) as error:
        return f"it raises {str(error)!r}"
    if LIST_AS_TEXT in text:
        return "it takes no list of parts"
    for turn, label in zip(labelled, labels, strict=True):
        if text.count(label) < turn.parts.count(label):
            return f"it leaves out text of the {turn.role}'s"
    return ""


def _system_in_user_turn(turns: Sequence[Turn]) -> list[Turn]:
    system, first, *later = turns
    opening = "\n".join(system.parts) + "\n\n"
    if first.parts and isinstance(first.parts[0], str):
        parts = (opening + first.parts[0], *first.parts[1:])
    else:
        parts = (opening, *first.parts)
    return [Turn("user", parts), *later]


def _without_gap(turn: Turn) -> Turn:
    """The template puts its own gap before an earlier reply."""
    if turn.role != "assistant":
        return turn
    return Turn(turn.role, tuple(GAP.sub("", part) for part in turn.parts))


def _unread_settings(processor: Any, settings: Mapping[str, Any]) -> tuple[str, ...]:
    words = re.findall(r"\w+", str(processor.chat_template))
    unread = [name for name in settings if name not in words]
    return tuple(
        f"has a chat template that never reads {name}, so that part of chat_template_kwargs changes nothing."
        for name in unread
    )
