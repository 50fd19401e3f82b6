"""Texts and pictures as vectors, through a pretrained encoder."""
