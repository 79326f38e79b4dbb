"""How each kind of account proves who it is: keys, sign-ins and the clouds' own identities."""
