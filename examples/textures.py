"""Tell which of two photographs a small patch comes from, by the covariance of its pixels.

Each patch is described by the 5 by 5 covariance of its colours and gradients. A flat distance sees
differences of contrast, where the affine-invariant one sees ratios. The photographs ship with
scikit-learn, which credits them to danielbuechele under CC BY 2.0.
"""

import numpy as np
from sklearn.datasets import load_sample_images
from sklearn.model_selection import cross_val_score

import symmfd

photos = np.array(load_sample_images().images, float)[:, :416]
slopes = np.abs(np.stack(np.gradient(photos.mean(axis=3), axis=(1, 2)), axis=3))
pixels = np.concatenate([photos, slopes], axis=3)
patches = pixels.reshape(2, 26, 16, 40, 16, 5).swapaxes(2, 3).reshape(-1, 256, 5)
# Rounding to whole numbers has variance 1/12, which keeps a patch of one colour positive definite.
X = np.array([np.cov(patch.T) + np.eye(5) / 12 for patch in patches])
y = np.repeat([0, 1], len(X) // 2)

print(f"{len(X)} patches, 5 nearest neighbours, 5 folds that are bands of each photograph.")
for space, points in ("euclidean", X.reshape(len(X), -1)), ("spd", X):
    accuracy = cross_val_score(symmfd.KNeighborsClassifier(space), points, y).mean()
    print(f"{space:<10} {1 - accuracy:.1%} wrong")
