"""`aocore users`: the accounts. From the first one on, the dashboard needs a login."""

from typing import Annotated

import typer

from aocore.services.auth.roles import Role

app = typer.Typer()
commands = typer.Typer(help="Add, list and remove accounts.", no_args_is_help=True)
app.add_typer(commands, name="users")


@commands.command()
def add(name: str, role: Annotated[Role, typer.Option()]) -> None:
    """Add an account, and ask for its password. The first must be an administrator."""
    from aocore.services.auth import access, accounts

    accounts.add_account(access.local_actor(), name, role, _ask_password())
    typer.echo(f"Added {name} as {role}. The dashboard needs a login.")


@commands.command("list")
def list_() -> None:
    """List the accounts and their roles."""
    from aocore.services.auth import access, accounts

    roles = accounts.list_accounts(access.local_actor())
    lines = [f"{name}\t{role}" for name, role in roles.items()]
    typer.echo("\n".join(lines) or "There are no accounts, so aocore serves this computer only.")


@commands.command()
def role(name: str, role: Role) -> None:
    """Change an account's role, and sign it out."""
    from aocore.services.auth import access, accounts

    accounts.set_role(access.local_actor(), name, role)
    typer.echo(f"{name} is now {role}.")


@commands.command()
def password(name: str) -> None:
    """Set a new password, and sign the account out."""
    from aocore.services.auth import access, accounts

    accounts.reset_password(access.local_actor(), name, _ask_password())
    typer.echo("The password is changed.")


@commands.command()
def remove(name: str) -> None:
    """Remove an account at once. Its grades and audit entries stay."""
    from aocore.services.auth import access, accounts

    accounts.remove_account(access.local_actor(), name)
    typer.echo(f"Removed {name}.")


def _ask_password() -> str:
    """Never an option, which would leave it in the shell's history."""
    return typer.prompt("Password", hide_input=True, confirmation_prompt=True)
