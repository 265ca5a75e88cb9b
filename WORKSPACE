workspace(name = "sigwalk")
