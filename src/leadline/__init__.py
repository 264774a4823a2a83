"""Leadline: did this data release, skill version or model make the agent better?"""
