"""Linear models of shapes in correspondence: heads, bones or outlines."""
