"""A deep-zoom viewer that shows true pixels, with linked panes, layers, a ruler and drawing."""

from aocore.ui.common.viewer.component import Click, Marker, Outline, Pane, viewer
from aocore.ui.common.viewer.tiles import ViewerImage

__all__ = ["Click", "Marker", "Outline", "Pane", "ViewerImage", "viewer"]
