"""Arguments and flags that several commands share."""

import click

overrides = click.argument("overrides", nargs=-1)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON alone on standard output.")
exclude = click.option(
    "--exclude",
    multiple=True,
    metavar="GLOB",
    help="Leave out files, as a line of .gitignore would. Later releases leave them out too.",
)
held_out = click.option("--held-out", is_flag=True, help="Also show held-out questions and their answers.")
multirun = click.option("-m", "--multirun", is_flag=True, help="Sweep over lists such as model=a,b.")


class ListsByDefault(click.Group):
    """A group whose `list` command runs when no other is named."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        named = args and args[0] in (*self.commands, *ctx.help_option_names)
        return super().parse_args(ctx, args if named else ["list", *args])


def split_words(words: tuple[str, ...]) -> tuple[list[str], list[str]]:
    """Plain names, and overrides."""
    return [word for word in words if "=" not in word], [word for word in words if "=" in word]
