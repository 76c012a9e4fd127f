def saxpy(a, x, y):
    return {"y": a * x + y}


def square(x):
    return {"y": x * x}
