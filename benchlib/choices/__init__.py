"""Multiple choice, for any benchmark.

- `questions` makes a question as a Task, and the other forms in which it can be asked.
- `extract` finds the choice that a reply makes, with `mentions` and `prose`.
- `verdicts` grades that choice, and asks a judge about replies that the rules cannot read.
- `controls` tells a real score from a lucky one: the random baseline, shortcuts and consistency.
"""
