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
    from aocore.store.database import data_folder
    from aocore.store.opening import NoStoreError, open_store

    folder = data_folder().resolve()
    try:
        open_store(create=False).close()
    except NoStoreError:
        typer.echo(
            f"There is no aocore data in {folder}, so this starts a new, empty data folder. "
            "If aocore already runs here, as another system user or with another AOCORE_DATA, "
            "press Ctrl+C: the account would not protect it.",
            err=True,
        )
    password = _ask_password()
    accounts.add_account(access.local_actor(), name, role, password)
    typer.echo(f"Added {name} as {role}. The dashboard on {folder} needs a login.")


@commands.command("list")
def list_() -> None:
    """List the accounts and their roles."""
    from aocore.services.auth import access, accounts
    from aocore.store.database import data_folder
    from aocore.store.opening import NoStoreError

    try:
        roles = accounts.list_accounts(access.local_actor(create=False))
    except NoStoreError as error:
        typer.echo(f"There are no accounts. {error}")
        return
    for name, role in roles.items():
        typer.echo(f"{name}\t{role}")
    if not roles:
        typer.echo(f"There are no accounts in {data_folder().resolve()}.")


@commands.command()
def role(name: str, role: Role) -> None:
    """Change an account's role, and sign it out."""
    from aocore.services.auth import access, accounts

    accounts.set_role(access.local_actor(create=False), name, role)
    typer.echo(f"{name} is now {role}.")


@commands.command()
def password(name: str) -> None:
    """Set a new password, and sign the account out."""
    from aocore.services.auth import access, accounts

    accounts.reset_password(access.local_actor(create=False), name, _ask_password())
    typer.echo("The password is changed.")


@commands.command()
def remove(name: str) -> None:
    """Remove an account at once. Its grades and audit entries stay."""
    from aocore.services.auth import access, accounts
    from aocore.store.erasure import finish_erasures

    actor = access.local_actor(create=False)
    accounts.remove_account(actor, name)
    finish_erasures(actor.store)
    typer.echo(f"Removed {name}.")


def _ask_password() -> str:
    """Ask for a password twice. As an option, it would stay in the shell's history."""
    return typer.prompt("Password", hide_input=True, confirmation_prompt=True)
