"""``python -m exactmdp`` is the command."""

from exactmdp.cli.main import main

main(prog_name="exactmdp")
