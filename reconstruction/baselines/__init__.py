"""The methods that the GP-TIE paper compares itself with.

They differ in how they estimate ∂I/∂z, and share the solution of the transport equation in
`transport`. Each of `two_plane`, `higher_order` and `sgdf` is a method of `reconstruct`.
"""
