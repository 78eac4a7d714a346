import matplotlib.pyplot as plt

fig, ax = plt.subplots(figsize=(5, 3.5))
bars = ax.bar(["Apple", "Pear", "Plum", "Quince"], [42, 28, 35, 11], color="seagreen")
ax.bar_label(bars)
ax.set(title="Orchard harvest", ylabel="Crates", ylim=(0, 50))
plt.show()
