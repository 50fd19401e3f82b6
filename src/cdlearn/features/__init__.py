"""Texts and pictures as numbers, through a pretrained encoder."""
