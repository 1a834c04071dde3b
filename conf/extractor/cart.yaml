_target_: rulelens.extractors.cart.Cart
