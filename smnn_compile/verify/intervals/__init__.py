"""The reference's answers, with the room that the rounding bounds leave a file around them."""
