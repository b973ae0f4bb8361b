"""What a study is: its spec, design, random streams and building blocks."""
