def squash(hidden):
    return hidden.sigmoid()  # SAVE


def rescale(gate, factor):
    gate *= factor  # WRITE
    return gate
