"""One page of the explorer's thumbnails, each of which opens its task."""

import ipywidgets as ui
import pandas as pd

from benchlib import markup, thumbnails
from benchlib.explore.selection import PAGE
from benchlib.runs import frames

SIDE = 240  # pixels


class Grid:
    """A tile is HTML below a clear button, so that a click or a key reaches the kernel with no script of ours."""

    def __init__(self) -> None:
        self.faces = [ui.HTML() for _ in range(PAGE)]
        self.buttons = [ui.Button() for _ in range(PAGE)]
        self.tiles = [
            ui.Box(pair).add_class("bl-tile") for pair in zip(self.faces, self.buttons, strict=True)
        ]
        self.widget = ui.Box().add_class("bl-grid")

    def draw(self, tasks: pd.DataFrame, run: str, with_b: bool, current: int) -> None:
        """Shows these rows of `selection.compared` with the run's pictures, and marks the one at `current`."""
        stored = [frames.stored_task(run, task_id) for task_id in tasks.index]
        images = [task["images"] if task else [] for task in stored]
        paths = {names[0]: frames.image_path(run, names[0]) for names in images if names}
        urls = thumbnails.urls(paths, side=SIDE)
        for place, (task_id, task) in enumerate(tasks.iterrows()):
            names, record = images[place], stored[place]
            face = markup.render(
                "explorer/tile.html",
                task=task,
                url=urls.get(names[0]) if names else None,
                further=len(names) - 1,
                question=next(iter(record["fields"].values()), "") if record else "",
                with_b=with_b,
            )
            self.faces[place].value = markup.Html(face)._repr_html_()
            self.buttons[place].description = f"Open {task_id}"
            self.buttons[place].tooltip = f"{task_id} · {task.category}"
            if place == current:
                self.tiles[place].add_class("bl-current")
            else:
                self.tiles[place].remove_class("bl-current")
        self.widget.children = self.tiles[: len(tasks)]
