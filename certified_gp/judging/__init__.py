"""The one judge of picks, with its methods for lists and for boxes, and the evidence that it leaves."""
