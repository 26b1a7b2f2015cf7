"""Serves red H.264 video at /red on loopback, on the port that is given or any for 0, and prints the port.

A user's name and a password may follow the port.
"""

import sys

import gi

gi.require_version("Gst", "1.0")
gi.require_version("GstRtspServer", "1.0")
from gi.repository import GLib, Gst, GstRtspServer  # noqa: E402

Gst.init(None)
server, factory = GstRtspServer.RTSPServer(address="127.0.0.1", service=sys.argv[1]), GstRtspServer.RTSPMediaFactory()
factory.set_launch(
    "videotestsrc is-live=true pattern=red ! video/x-raw,format=I420,width=160,height=120,framerate=30/1"
    " ! x264enc tune=zerolatency key-int-max=10 ! rtph264pay name=pay0 config-interval=-1"
)
if login := sys.argv[2:]:
    auth, token, rights = GstRtspServer.RTSPAuth(), GstRtspServer.RTSPToken(), GstRtspServer.RTSPPermissions()
    token.set_string("media.factory.role", "viewer")
    auth.add_basic(GstRtspServer.RTSPAuth.make_basic(*login), token)
    server.set_auth(auth)
    for right in ("access", "construct"):
        rights.add_permission_for_role("viewer", f"media.factory.{right}", True)
    factory.set_permissions(rights)
server.get_mount_points().add_factory("/red", factory)
server.attach(None)
print(server.get_bound_port(), flush=True)
GLib.MainLoop().run()
