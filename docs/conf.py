from docutils import nodes
from docutils.parsers.rst import Directive
from matplotlib.sphinxext.plot_directive import PlotDirective

import exactmdp

project = "exactmdp"
extensions = ["myst_parser", "matplotlib.sphinxext.plot_directive"]
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
exclude_patterns = ["_build"]
html_theme = "furo"
html_title = "exactmdp"

# Pictures are drawn during the build by the code shown above them, so they cannot go stale.
plot_include_source = True
plot_formats = [("png", 110)]
plot_html_show_formats = False
plot_html_show_source_link = False
plot_pre_code = "import matplotlib.pyplot as plt\nimport exactmdp as em"


class NumberedPlot(PlotDirective):
    """MyST makes a new document of each eval-rst block, which would give every picture on a page the same file."""

    def run(self):
        document = self.state.document
        document.attributes["_plot_counter"] = document.settings.env.new_serialno("plot")
        return super().run()


class LivePage(Directive):
    """The argument names the page in the address. The content is Python that sets ``page``."""

    required_arguments, has_content = 1, True

    def run(self):
        exec("\n".join(self.content), names := {"em": exactmdp})
        return [nodes.raw("", names["page"].fragment(self.arguments[0]), format="html")]


def setup(app):
    app.add_directive("exactmdp-page", LivePage)
    app.add_directive("plot", NumberedPlot, override=True)
