"""Why scaling matters: made-up tumours, with size in centimetres beside age in days."""

import matplotlib.pyplot as plt
import numpy as np

from nearkin import KNeighborsClassifier, make_pipeline, plots
from nearkin.model_selection import cross_val_score
from nearkin.preprocessing import MinMaxScaler, Normalizer, StandardScaler

# Size tells the classes apart. Age says nothing, but its numbers are a hundred times larger.
rng = np.random.default_rng(0)
y = rng.choice(["benign", "malignant"], size=200)
size = rng.normal(np.where(y == "benign", 2.2, 4.2), 0.6)
age = rng.uniform(30, 900, size=200)
X = np.c_[size, age]

unscaled = KNeighborsClassifier()
print(f"unscaled: {cross_val_score(unscaled, X, y).mean():.3f}")
for scaler in (Normalizer(), MinMaxScaler(), StandardScaler()):
    score = cross_val_score(make_pipeline(scaler, KNeighborsClassifier()), X, y).mean()
    print(f"{type(scaler).__name__}: {score:.3f}")

_, (boxes, *maps) = plt.subplots(1, 3, figsize=(11, 3.6), layout="constrained", num="scaling")
plots.plot_scaling(X, StandardScaler(), ax=boxes).set_yticklabels(["size (cm)", "age (days)"])
scaled = make_pipeline(StandardScaler(), KNeighborsClassifier())
for ax, model, title in zip(maps, [unscaled, scaled], ["unscaled", "standardised"], strict=True):
    plots.plot_decision_regions(model.fit(X, y), X, y, ax=ax)
    ax.set(title=title, xlabel="size (cm)", ylabel="age (days)")
plt.show()
