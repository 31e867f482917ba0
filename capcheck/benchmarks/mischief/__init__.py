"""MiSCHiEF: can a model tell two nearly identical images, or captions, apart?"""
