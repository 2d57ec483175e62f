"""The hints that let the independent checker prove a result again."""
