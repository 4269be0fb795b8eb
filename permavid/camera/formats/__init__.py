"""Camera files. Each reader converts axes, units and direction once, into a `CameraPath`."""
