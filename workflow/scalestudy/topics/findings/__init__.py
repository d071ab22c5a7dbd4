"""Why a curve bends, and what is wasted: one function a kind of finding."""
