"""Li & Sano's day autoencoder. All but `estimator` needs only NumPy, PyTorch, safetensors and threadpoolctl."""
