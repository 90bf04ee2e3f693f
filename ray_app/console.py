"""Results go to standard output and progress to standard error. Users' text is never read as markup."""

from rich.console import Console

results = Console(markup=False, highlight=False, emoji=False)
progress = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
