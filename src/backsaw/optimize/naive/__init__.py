"""What a middle end would do, for IR that has been through none. `steps` has the order."""
