"""Who may sign in, and as what."""

from functools import partial

import pandas as pd
import streamlit as st

from aocore.services.auth import accounts
from aocore.services.auth.access import Role
from aocore.ui.common.confirmation import confirm_button, show_done
from aocore.ui.common.session import current_actor
from aocore.ui.common.widgets import showing_errors

MAY = {
    Role.ADMINISTRATOR: "Everything, including accounts, erasing and the audit trail",
    Role.CLINICIAN: "Check shots, import, see and correct who a subject is, and all results",
    Role.RESEARCHER: "Import, analyse, run studies and export, by study code only",
    Role.GRADER: "Their own masked queue only",
}
ROLE_LABELS = {role: f"{role}: {may.lower()}" for role, may in MAY.items()}
PASSWORD_HINT = f"At least {accounts.SHORTEST_PASSWORD} characters"

actor = current_actor()
st.title("Accounts")
show_done()
roles = accounts.list_accounts(actor)
if roles:
    table = pd.DataFrame({"Name": list(roles), "Role": list(roles.values())})
    st.dataframe(table.assign(May=table["Role"].map(MAY)), hide_index=True)
else:
    st.info(
        "There are no accounts, so aocore opens only for the user of this computer who started it. "
        "Add an administrator to change that: from then on everyone signs in, you included."
    )

# A form under a new key starts empty, so no password stays in its box.
forms_sent = st.session_state.get("forms_sent", 0)
adding, changing = st.columns(2)
with adding, st.form(f"add {forms_sent}", enter_to_submit=False):
    st.subheader("Add an account")
    name = st.text_input("Name", autocomplete="off")
    offered = list(Role)[::-1] if roles else [Role.ADMINISTRATOR]
    role = st.selectbox("Role", offered, format_func=ROLE_LABELS.__getitem__)
    password = st.text_input("Password", type="password", placeholder=PASSWORD_HINT)
    again = st.text_input("Password again", type="password")
    if st.form_submit_button("Add the account", type="primary"):
        with showing_errors():
            accounts.add_account(actor, name, role, accounts.typed_twice(password, again))
            st.session_state.done = f"Added {name}."
            st.session_state.forms_sent = forms_sent + 1
            st.rerun()

if roles:
    with changing, st.container(border=True):
        st.subheader("Change an account")
        name = st.selectbox("Account", list(roles), key=f"account of {len(roles)}")
        st.caption("Each change signs that account out at once.")
        role_tab, password_tab, removal_tab = st.tabs(["Role", "Password", "Remove"])
    with role_tab:
        index = list(Role).index(roles[name])
        role = Role(st.selectbox("New role", list(map(str, Role)), index, key=f"role {name}"))
        confirm_button(
            "Change role",
            f"Change the role of {name} from {roles[name]} to {role}?",
            partial(accounts.set_role, actor, name, role),
            key="change role",
            done=f"{name} is now {role}.",
            disabled=role is roles[name],
        )
    with password_tab, st.form(f"password {name} {forms_sent}", border=False):
        password = st.text_input("New password", type="password", placeholder=PASSWORD_HINT)
        again = st.text_input("New password again", type="password")
        if st.form_submit_button("Reset password"):
            with showing_errors():
                accounts.reset_password(actor, name, accounts.typed_twice(password, again))
                st.session_state.done = f"The password of {name} is changed."
                st.session_state.forms_sent = forms_sent + 1
                st.rerun()
    with removal_tab:
        confirm_button(
            "Remove the account",
            f"Remove the account of {name} for good? The name cannot be used again. "
            "Its grades and audit entries stay.",
            partial(accounts.remove_account, actor, name),
            key="remove account",
            done=f"Removed {name}.",
        )
