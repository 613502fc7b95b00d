"""Who may do what: roles, accounts, permission checks and the audit trail."""
