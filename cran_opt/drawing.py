"""What all of our plots share."""

import io

from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

# Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
BLUE, RED, GREEN, PINK, ORANGE, SKY, BLACK = COLOURS


class ShownFigure(Figure):
    """A figure that a notebook shows even if pyplot has not been used there."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png", dpi="figure")
        return image.getvalue()


def plain_text(text: str) -> str:
    """Users' text, which matplotlib must not read as mathematics."""
    return text.replace("$", r"\$")


def whole_ticks(axis: Axis) -> None:
    """Put ticks at whole numbers only, for slots, trials and packages."""
    axis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))


def figure_of(axes: Axes) -> Figure:
    """The whole figure, even for axes in a subfigure."""
    figure = axes.figure.figure
    assert isinstance(figure, Figure)
    return figure
