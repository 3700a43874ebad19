"""Speed and memory, beside stock MMDetection with the same weights."""
