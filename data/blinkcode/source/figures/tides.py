import matplotlib.pyplot as plt

hours = [0, 2, 4, 6, 8, 10, 12]
fig, ax = plt.subplots(figsize=(5, 3.5), layout="tight")
ax.plot(hours, [1, 2, 4, 5, 4, 2, 1], "o-", color="navy", label="Spring tide")
ax.plot(hours, [2, 2.5, 3, 3.5, 3, 2.5, 2], "s--", color="darkorange", label="Neap tide")
ax.set(xlabel="Hour", ylabel="Height (m)", ylim=(0, 6))
ax.grid(True)
ax.legend()
plt.show()
