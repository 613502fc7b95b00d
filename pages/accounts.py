"""Who may sign in, and as what."""

import pandas as pd
import streamlit as st

from aocore.services.auth import accounts
from aocore.services.auth.access import Role
from aocore.ui.common.session import current_actor
from aocore.ui.common.text import escape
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
if done := st.session_state.pop("done", None):
    st.success(escape(done))
roles = accounts.list_accounts(actor)
if roles:
    table = pd.DataFrame({"Name": list(roles), "Role": list(roles.values())})
    st.dataframe(table.assign(May=table["Role"].map(MAY)), hide_index=True)
else:
    st.info(
        "There are no accounts, so aocore serves this computer only and asks for no login. "
        "Add an administrator to change that: from then on everyone signs in, you included."
    )

adding, changing = st.columns(2)
with adding, st.form(f"add {len(roles)}", enter_to_submit=False):
    st.subheader("Add an account")
    name = st.text_input("Name", autocomplete="off")
    offered = list(Role)[::-1] if roles else [Role.ADMINISTRATOR]
    role = st.selectbox("Role", offered, format_func=ROLE_LABELS.__getitem__)
    password = st.text_input("Password", type="password", placeholder=PASSWORD_HINT)
    again = st.text_input("Password again", type="password")
    if st.form_submit_button("Add the account", type="primary"):
        if password != again:
            st.error("The two passwords differ.")
        else:
            with showing_errors():
                accounts.add_account(actor, name, role, password)
                st.session_state.done = f"Added {name}."
                st.rerun()

if roles:
    with changing, st.container(border=True), showing_errors():
        st.subheader("Change an account")
        name = st.selectbox("Account", list(roles))
        st.caption("Each change signs that account out at once.")
        left, right = st.columns([3, 2], vertical_alignment="bottom")
        index = list(Role).index(roles[name])
        role = Role(left.selectbox("New role", list(map(str, Role)), index, key=f"role {name}"))
        if right.button("Change role", disabled=role is roles[name], width="stretch"):
            accounts.set_role(actor, name, role)
            st.session_state.done = f"{name} is now {role}."
        left, right = st.columns([3, 2], vertical_alignment="bottom")
        password = left.text_input(
            "New password", type="password", placeholder=PASSWORD_HINT, key=f"password {name}"
        )
        if right.button("Reset password", width="stretch"):
            accounts.reset_password(actor, name, password)
            st.session_state.done = f"The password of {name} is changed."
        with st.popover("Remove", key=f"remove {name}"):
            st.markdown(f"The name {escape(name)} cannot be used again. Its grades stay.")
            if st.button("Remove the account"):
                accounts.remove_account(actor, name)
                st.session_state.done = f"Removed {name}."
        if "done" in st.session_state:
            st.rerun()
