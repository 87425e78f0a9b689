"""Selectors: which columns matter?"""
