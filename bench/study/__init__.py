"""The blind test: can experts tell generated images from real ones?"""
