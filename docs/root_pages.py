"""A MkDocs hook that adds the pages in the repository's root to the site, so that no text is kept twice.

Links are written for the repository, in which these pages lie one folder above ``docs``. On the site they lie beside
the others, so links in both directions are shortened by that folder.
"""

import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

# MkDocs makes README.md the home page.
ROOT_PAGES = ("README.md", "CONTRIBUTING.md", "CHANGELOG.md")

_ANY_ROOT_PAGE = "|".join(map(re.escape, ROOT_PAGES))
# A link's last step up, if a root page follows it.
_STEP_UP_TO_ROOT_PAGE = re.compile(rf"(\]\((?:\.\./)*)\.\./(?={_ANY_ROOT_PAGE})")


def on_files(files: Files, config: MkDocsConfig) -> Files:
    """Add the root pages."""
    root = Path(config.config_file_path).parent
    for name in ROOT_PAGES:
        files.append(File.generated(config, name, abs_src_path=str(root / name)))
    return files


def on_page_markdown(markdown: str, page: Page, **_: object) -> str:
    """Adapt the links between the root pages and the others."""
    if page.file.src_uri in ROOT_PAGES:
        return markdown.replace("](docs/", "](")
    return _STEP_UP_TO_ROOT_PAGE.sub(r"\1", markdown)
