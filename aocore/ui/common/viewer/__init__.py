"""A deep-zoom viewer that shows true pixels, with linked panes, layers and clicks."""

from aocore.ui.common.viewer.component import Click, Marker, Pane, viewer
from aocore.ui.common.viewer.tiles import ViewerImage

__all__ = ["Click", "Marker", "Pane", "ViewerImage", "viewer"]
