"""The site: `sphinx-build -W -E docs build/site`.

The reference imports parsubset, since most signatures and their help are made from its options.
"""

import inspect

import parsubset

project = "parsubset"
release = parsubset.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "sphinx.ext.napoleon"]

myst_heading_anchors = 4  # so that links to sections are the same here as in a clone
smartquotes_action = "D"  # quotes in docstrings are Python's, and stay straight

default_role = "code"
autodoc_typehints = "none"
autodoc_default_options = {
    "members": True,
    # Inherited members are listed, but for those of these classes.
    "inherited-members": "BaseException, BaseEstimator, ClassifierMixin, RegressorMixin, "
    "SelectorMixin, TransformerMixin, _SetOutputMixin, _MetadataRequester",
    "exclude-members": "set_fit_request, set_score_request",
}
napoleon_use_ivar = True
napoleon_use_rtype = False
add_module_names = False
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_show_copyright = False
html_copy_source = False

SECTIONS = [("Functions", "function", inspect.isfunction), ("Classes", "class", inspect.isclass)]


def fill_reference(app, page, source):
    """A table of the public names of each kind, and then their entries."""
    if page != "reference":
        return
    for title, kind, is_kind in SECTIONS:
        names = [name for name in parsubset.__all__ if is_kind(getattr(parsubset, name))]
        table = ".. autosummary::\n   :nosignatures:\n\n" + "".join(f"   {x}\n" for x in names)
        entries = (f".. auto{kind}:: {name}\n" for name in names)
        text = "\n".join([".. currentmodule:: parsubset\n", table, *entries])
        source[0] += f"\n## {title}\n\n```{{eval-rst}}\n{text}```\n"


def keep_bars(app, what, name, value, options, lines):
    """Docstrings write |β|, which reStructuredText would take for a substitution."""
    lines[:] = [x if x.startswith((">>>", "...")) else x.replace("|", r"\|") for x in lines]


def hide_constructors(app, what, name, value, options, signature, returned):
    """A result takes private arguments, since only parsubset makes one."""
    is_private = what == "class" and any(mark in (signature or "") for mark in ("(_", ", _"))
    return ("", None) if is_private else None


def setup(app):
    app.connect("source-read", fill_reference)
    app.connect("autodoc-process-docstring", keep_bars)
    app.connect("autodoc-process-signature", hide_constructors)
